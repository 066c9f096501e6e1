% A clerk adds two handwritten digits, and now and then is out by one.
% The network and the rate of slips are both learned.

nn(reader, [Image], Digit, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]) :: digit(Image, Digit).
t(0.5) :: slip.
1/2 :: error(-1); 1/2 :: error(1).

addition(A, B, Sum) :- digit(A, X), digit(B, Y), Sum is X + Y.

reported(A, B, Sum) :- addition(A, B, Sum), \+ slip.
reported(A, B, Sum) :- addition(A, B, Right), slip, error(E), Sum is Right + E.

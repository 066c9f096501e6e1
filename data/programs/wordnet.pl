% What does WordNet say of a handwritten id? digit(Image, Number) is a neural predicate.
% triple(Head, Relation, Tail) and spelled(Id, Digits) are facts.

parent(X, Y) :- triple(X, '_hypernym', Y).
ancestor(X, Y) :- parent(X, Y).
ancestor(X, Y) :- ancestor(X, Z), parent(Z, Y).

digits([], []).
digits([Image|Images], [D|Ds]) :- digit(Image, D), digits(Images, Ds).

% Top is a most general concept above the one written, which has Count concepts above it.
placed(Images, Id, Top, Count) :-
    digits(Images, Ds), spelled(Id, Ds),
    ancestor(Id, Top), \+ parent(Top, _),
    aggregate_all(count, ancestor(Id, _), Count).

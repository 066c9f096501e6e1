% Where is a person, given a story? A story is a list of [Person, Verb, Noun], latest first.
% meaning(Verb, Meaning) is a neural predicate. No rule says which verb means what.

at([[Person, Verb, Place]|_], Person, Place) :- meaning(Verb, moves).
at([[Person, Verb, _]|Earlier], Person, Place) :- meaning(Verb, stays), at(Earlier, Person, Place).
at([[Other, _, _]|Earlier], Person, Place) :- Other \= Person, at(Earlier, Person, Place).

"""From clauses to answers: the vote that plans each rule, and the solver that runs the plans."""

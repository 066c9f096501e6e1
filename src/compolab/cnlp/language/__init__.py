"""From text to clauses: terms, the reader, the normal form and the built-in predicates."""

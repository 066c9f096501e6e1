"""What a wire and a word are: one file a semantics."""

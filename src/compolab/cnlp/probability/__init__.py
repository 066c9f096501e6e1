"""From derivations to probabilities: ground program, decision diagram, circuit, torch module."""

"""What belongs to one paper's experiments. The engines know nothing of it."""

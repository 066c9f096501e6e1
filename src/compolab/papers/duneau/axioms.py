"""The pairs of fragments that Duneau compares (Appendix G), in `discocirc.fragment`'s shorthand."""

# name: (one fragment, another, whether the question should see them as equal)
AXIOMS = {
    "Moving matters": ("Ap", "ID", False),
    "Distinguishable locations": ("Ap", "Ak", False),
    "Distinguishable people": ("Ap", "Cp", False),
    "Visit ordering": ("Ap-Ak", "Ak-Ap", False),
    "Forgets other locations": ("Ak-Ap", "Ap", True),
    "Arrival order": ("Cp-Ap", "Ap-Cp", True),
    "Forgets other people": ("Ap-Cp", "Ap", True),
    "Forgets objects": ("Ao-Ap", "Ap", True),
    "Teleporting objects": ("Ap-Ao", "Ao-Ap", True),
}

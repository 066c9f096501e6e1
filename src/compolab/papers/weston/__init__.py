"""The twenty bAbI tasks of Weston et al. (2015), which neither paper attempts."""

"""`kiln`: our model of the thermodynamic verdict, from a formula and the reference alone."""

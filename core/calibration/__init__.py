"""Setting Γ against the recipes that are known to work (main paper, Methods)."""

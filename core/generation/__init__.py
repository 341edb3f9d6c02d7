"""New formulas, and starting structures for them."""

"""The paper's assessment of synthesizability models, its figures and tables, and the HTML report."""

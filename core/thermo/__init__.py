"""Stability at 0 K and the selectivity of solid-state routes. Energies are in eV/atom."""

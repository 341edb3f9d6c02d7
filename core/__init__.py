"""The science, as plain functions and documents. Nothing here knows jobflow, FireWorks or maggma."""

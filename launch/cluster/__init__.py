"""Campaigns through FireWorks: the configuration files, submission, the workers' side, status and recovery."""

"""Checks that stop the run where another reading of an input fits far better."""

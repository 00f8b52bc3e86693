"""Neighbours and maps in a run's vector space."""

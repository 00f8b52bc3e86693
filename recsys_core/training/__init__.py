"""What fitting is given, the one torch loop, samplers and losses."""

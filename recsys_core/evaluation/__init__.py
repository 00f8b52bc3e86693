"""Per-user metrics, buckets, intervals and paired tests."""

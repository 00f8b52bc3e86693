"""From scores to lists: masking, the one top-k, ties and the fallback."""

"""Read, clean, split and describe interaction logs."""

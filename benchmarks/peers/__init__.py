"""Other libraries on our splits. Each runs in an environment of its own, and hands back its lists."""

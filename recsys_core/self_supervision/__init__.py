"""Self-supervision as a composition: backbone x augmentation x task x loss x scheme. Named methods are presets."""

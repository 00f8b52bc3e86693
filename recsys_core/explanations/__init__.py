"""Why a user got an item."""

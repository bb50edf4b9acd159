"""Files on disk to pairs, texts and pictures."""

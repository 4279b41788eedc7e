"""What is measured on a summary. None of these metrics guides training or decoding."""

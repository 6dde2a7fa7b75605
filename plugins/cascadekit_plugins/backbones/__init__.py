"""Pretrained networks whose weights come from Hugging Face."""

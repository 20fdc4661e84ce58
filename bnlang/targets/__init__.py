"""What runs or shows a model without Python: C, a page, and pictures."""

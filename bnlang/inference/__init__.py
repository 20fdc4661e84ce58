"""Answers to questions and to batches of rows, each as runs of the one engine."""

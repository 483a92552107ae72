"""Noisy long reads never repeat, so they are gathered into templates, each with its consensus."""

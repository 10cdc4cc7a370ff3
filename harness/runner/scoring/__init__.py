"""Compares the outputs of a result's runs."""

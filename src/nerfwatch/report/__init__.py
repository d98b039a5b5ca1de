"""Verdicts as text, pages and charts. No arithmetic."""

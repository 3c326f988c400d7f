"""From events back to individuals and populations."""

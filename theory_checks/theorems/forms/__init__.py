"""The shapes of statement that theorems need, beyond the claims of an audit."""

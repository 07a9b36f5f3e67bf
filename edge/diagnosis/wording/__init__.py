"""The verdict in sentences. Nothing reads them back."""

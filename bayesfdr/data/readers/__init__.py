"""The public readers. The others are in `bayesfdr.files`."""

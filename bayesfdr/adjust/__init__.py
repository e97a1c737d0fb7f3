"""What is learned across genes about each sample: its offset, its noise level and its detection limit."""

"""What a board printed, as a side: `lines` finds the tensors, `numbers` reads their values."""

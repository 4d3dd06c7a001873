"""Components' declared states, mounted and photographed."""

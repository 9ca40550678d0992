"""What the owner has said: how far it reaches, and how it joins what was said before."""

"""How the tools show text to people and to CI runners."""

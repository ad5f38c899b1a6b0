"""Short-time spectra and their inverse on any array, which SciPy's functions are reduced to."""

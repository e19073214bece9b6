network:
  allow:
    - preset:pypi

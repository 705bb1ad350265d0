"""What all pages share: sign-in, headers, errors and assets."""

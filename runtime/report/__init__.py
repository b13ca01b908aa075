"""What people read: terminal output, figures and reports."""

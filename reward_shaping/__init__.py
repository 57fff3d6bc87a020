"""What each role is paid while it learns: functions of arrays."""

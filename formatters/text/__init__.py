"""What every view needs: safe text, measured HTML, durations and counts."""

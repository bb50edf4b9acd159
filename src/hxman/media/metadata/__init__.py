"""Reading a photo's date, words and place."""

"""All that hxman says: errors and notices, each with a code, and a catalogue a language."""

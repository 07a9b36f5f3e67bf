"""What is said over MQTT. Each message is declared once."""

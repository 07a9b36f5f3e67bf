"""Commands over MQTT: their messages, the agent's end and the sender's end."""

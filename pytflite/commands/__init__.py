"""One module or folder for each public function. Each returns plain records."""

extends: window
compact:
  pins: [{pattern: 'shelf 1 bin 17\b'}]

# Types into a GTK dialog, and reports where it was and what it received.
zenity --entry --title parity >typed.txt 2>/dev/null &
until window=$(xdotool search --onlyvisible --name '^parity$'); do sleep 0.05; done
echo "GTK size: $(xdotool getwindowgeometry "$window" | grep -o '[0-9]*x[0-9]*')"
xdotool windowfocus --sync "$window" type 'Hello, GTK!'
xdotool key Return
wait $!
echo "GTK text: $(cat typed.txt)"

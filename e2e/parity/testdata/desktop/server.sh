# Reports what the X server offers. It expects a client to be connected already.
xdpyinfo | grep -v -e 'name of display' -e 'event mask' -e 'Mask' | sed 's/^ *//' >display.txt
grep -E '^(dimensions|resolution|depth of root|number of (screens|visuals|extensions)|keycode range|focus)' display.txt | tr -s ' '
echo "everything else: $(cksum <display.txt)"
echo "GLX: $(grep -cx GLX display.txt)"
echo "outputs: $(xrandr 2>&1 | xargs)"
echo "keyboard: $(setxkbmap -query | xargs)"
echo "key map: $(xmodmap -pke | cksum)"
echo "settings: $(xset q | xargs)"
echo "root properties: $(xprop -root | cut -d'(' -f1 | sort | xargs)"
echo "pointer: $(xdotool getmouselocation)"
echo "access: $(xhost | xargs)"
echo "cookie protocol: $(xauth list "$DISPLAY" | awk '{print $2}' | sort -u)"
echo "without the cookie: $(XAUTHORITY=/dev/null xprop -root >/dev/null 2>&1 && echo admitted || echo refused)"
printf 'héllo' | xclip -selection clipboard >/dev/null 2>&1
until pasted=$(xclip -selection clipboard -o 2>/dev/null); do sleep 0.05; done
echo "clipboard: $pasted"

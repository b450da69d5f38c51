package win32

import (
	"image"
	"image/draw"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	setThreadDPI     = user32.NewProc("SetThreadDpiAwarenessContext")
	getSystemMetrics = user32.NewProc("GetSystemMetrics")
	getWindowLong    = user32.NewProc("GetWindowLongW")
	getWindowRect    = user32.NewProc("GetWindowRect")
	getWindowDC      = user32.NewProc("GetWindowDC")
	releaseDC        = user32.NewProc("ReleaseDC")
	isHungAppWindow  = user32.NewProc("IsHungAppWindow")
	printWindow      = user32.NewProc("PrintWindow")

	gdi32              = windows.NewLazySystemDLL("gdi32.dll")
	createCompatibleDC = gdi32.NewProc("CreateCompatibleDC")
	createDIBSection   = gdi32.NewProc("CreateDIBSection")
	selectObject       = gdi32.NewProc("SelectObject")
	deleteObject       = gdi32.NewProc("DeleteObject")
	deleteDC           = gdi32.NewProc("DeleteDC")
	bitBlt             = gdi32.NewProc("BitBlt")
	gdiFlush           = gdi32.NewProc("GdiFlush")
)

const (
	gwlStyle            = ^uintptr(15) // -16
	perMonitorAware     = ^uintptr(2)  // -3
	wsVisible           = 0x10000000
	wsMinimize          = 0x20000000
	pwRenderFullContent = 2
	srcCopy             = 0xcc0020

	// maxWindowSide is the maximum width and height, in pixels, that is drawn of one window.
	maxWindowSide = 8192
)

// Draw composites the windows of this process's desktop into an image of what its screen would show. If a window
// hangs during the call, Draw may never return.
func Draw() *image.RGBA {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	desktop := threadDesktop()
	defer call(setThreadDPI, call(setThreadDPI, perMonitorAware)) // otherwise sizes are scaled but pixels are not

	screen := image.NewRGBA(image.Rect(0, 0, int(call(getSystemMetrics, 0)), int(call(getSystemMetrics, 1))))
	draw.Draw(screen, screen.Rect, image.Black, image.Point{}, draw.Src)
	for _, window := range slices.Backward(desktop.Windows()) { // they are listed from the top down
		var r windows.Rect
		_, _, _ = getWindowRect.Call(uintptr(window), uintptr(unsafe.Pointer(&r)))
		at := image.Rect(int(r.Left), int(r.Top), int(min(r.Right, r.Left+maxWindowSide)), int(min(r.Bottom, r.Top+maxWindowSide)))
		if call(getWindowLong, uintptr(window), gwlStyle)&(wsVisible|wsMinimize) == wsVisible && at.Overlaps(screen.Rect) {
			drawWindow(screen, uintptr(window), at)
		}
	}
	return screen
}

// drawWindow draws a window onto screen. It skips a window that produces a blank image, such as one that has
// just closed.
func drawWindow(screen *image.RGBA, window uintptr, at image.Rectangle) {
	header := struct { // BITMAPINFO, for rows from the top down
		size, width, height int32
		planes, bits        uint16
		_                   [7]uint32
	}{size: 40, width: int32(at.Dx()), height: -int32(at.Dy()), planes: 1, bits: 32}
	var first *byte
	bitmap, _, _ := createDIBSection.Call(0, uintptr(unsafe.Pointer(&header)), 0, uintptr(unsafe.Pointer(&first)), 0, 0)
	if bitmap == 0 {
		return
	}
	defer call(deleteObject, bitmap)
	dc := call(createCompatibleDC, 0)
	defer call(deleteDC, dc)
	call(selectObject, dc, bitmap)
	pixels := unsafe.Slice(first, 4*at.Dx()*at.Dy())
	blank := func() bool {
		call(gdiFlush)
		return !slices.ContainsFunc(pixels, func(b byte) bool { return b != 0 })
	}

	if call(isHungAppWindow, window) == 0 {
		call(printWindow, window, dc, pwRenderFullContent)
	}
	if blank() { // the window is hung or cannot print itself, but what it last drew may still be available
		from := call(getWindowDC, window)
		call(bitBlt, dc, 0, 0, uintptr(at.Dx()), uintptr(at.Dy()), from, 0, 0, srcCopy)
		call(releaseDC, window, from)
	}
	if blank() {
		return
	}
	for p := range slices.Chunk(pixels, 4) {
		p[0], p[2], p[3] = p[2], p[0], math.MaxUint8
	}
	draw.Draw(screen, at, &image.RGBA{Pix: pixels, Stride: 4 * at.Dx(), Rect: at}, at.Min, draw.Src)
}

// call calls a Windows function and returns its result, ignoring the last error. No argument may be a Go pointer.
func call(p *windows.LazyProc, args ...uintptr) uintptr {
	result, _, _ := p.Call(args...)
	return result
}

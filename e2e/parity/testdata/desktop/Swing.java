import java.awt.Color;
import java.awt.GraphicsEnvironment;
import java.awt.Robot;
import java.awt.Toolkit;
import java.awt.datatransfer.DataFlavor;
import java.awt.datatransfer.StringSelection;
import java.awt.event.InputEvent;
import java.util.concurrent.CountDownLatch;
import javax.swing.JButton;
import javax.swing.JWindow;
import javax.swing.SwingUtilities;

/** Reports what a Swing program sees, and clicks its own button with a Robot. */
public class Swing {
    public static void main(String[] args) throws Exception {
        Toolkit toolkit = Toolkit.getDefaultToolkit();
        System.out.println("Java headless: " + GraphicsEnvironment.isHeadless());
        System.out.println("Java screen: " + toolkit.getScreenSize() + " at " + toolkit.getScreenResolution());

        CountDownLatch clicked = new CountDownLatch(1);
        SwingUtilities.invokeAndWait(() -> {
            JButton button = new JButton();
            button.setContentAreaFilled(false);
            button.addActionListener(event -> clicked.countDown());
            JWindow window = new JWindow();
            window.getContentPane().setBackground(Color.RED);
            window.add(button);
            window.setBounds(100, 100, 200, 200);
            window.setVisible(true);
        });
        Robot robot = new Robot();
        while (!robot.getPixelColor(150, 150).equals(Color.RED)) {
            robot.delay(20);
        }
        robot.mouseMove(150, 150);
        robot.mousePress(InputEvent.BUTTON1_DOWN_MASK);
        robot.mouseRelease(InputEvent.BUTTON1_DOWN_MASK);
        clicked.await();
        System.out.println("Java button: clicked");
        System.out.println("Java background: " + robot.getPixelColor(5, 5));

        toolkit.getSystemClipboard().setContents(new StringSelection("Hello, Java!"), null);
        System.out.println("Java clipboard: " + toolkit.getSystemClipboard().getData(DataFlavor.stringFlavor));
        System.exit(0);
    }
}

package io.github.lualock.spring;

import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.context.expression.BeanFactoryResolver;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.expression.BeanResolver;
import org.springframework.expression.ExpressionException;
import org.springframework.expression.PropertyAccessor;
import org.springframework.expression.spel.ExpressionState;
import org.springframework.expression.spel.SpelCompilerMode;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.SpelParserConfiguration;
import org.springframework.expression.spel.ast.OpPlus;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.ReflectivePropertyAccessor;
import org.springframework.expression.spel.support.StandardEvaluationContext;

/** Works out a lock's name from a method's arguments. The arguments are values, and are never read as an expression. */
final class NameExpression {
    // A compiled expression would join its parts without the checks of StableText.
    private static final SpelExpressionParser PARSER = new SpelExpressionParser(new SpelParserConfiguration(SpelCompilerMode.OFF, null));
    private static final StableText TEXT = new StableText();

    private final SpelExpression expression;
    // The position of the parameter that each variable stands for.
    private final Map<String, Integer> variables = new HashMap<>();
    private final BeanResolver beans;
    // An accessor caches how each property is read, so all calls share one.
    private final List<PropertyAccessor> accessors = List.of(new ReflectivePropertyAccessor());

    /** Throws if the expression could never work on that method. */
    NameExpression(String source, Method method, BeanFactory beanFactory) {
        expression = PARSER.parseRaw(source);
        beans = new BeanFactoryResolver(beanFactory);
        for (int i = 0; i < method.getParameterCount(); i++) {
            variables.put("p" + i, i);
            variables.put("a" + i, i);
        }
        String[] names = new DefaultParameterNameDiscoverer().getParameterNames(method);
        for (int i = 0; names != null && i < names.length; i++) {
            variables.put(names[i], i);
        }
        new ExpressionCheck(method, variables, names != null, beanFactory).check(expression.getAST());
    }

    /** Returns a String or a byte[]. */
    Object evaluate(Object[] arguments) {
        StandardEvaluationContext context = new StandardEvaluationContext();
        context.setPropertyAccessors(accessors);
        context.setBeanResolver(beans);
        context.setTypeConverter(TEXT);
        variables.forEach((name, position) -> context.setVariable(name, arguments[position]));
        try {
            Object name = expression.getValue(context);
            // SpEL's + turns a null part into the text "null". To find such a part we must evaluate each one again, so
            // we do that only if the name contains that text.
            if (name == null || name instanceof String text && text.contains("null")) {
                for (SpelNode part : partsOf(expression.getAST()).toList()) {
                    if (part.getValue(new ExpressionState(context)) == null) {
                        throw new IllegalArgumentException(part.toStringAST() + " is null");
                    }
                }
            }
            return name instanceof byte[] ? name : TEXT.of(name);
        } catch (ExpressionException | IllegalArgumentException e) {
            throw new IllegalArgumentException("@Locked(\"" + expression.getExpressionString() + "\") gives no name: " + e.getMessage(), e);
        }
    }

    private static Stream<SpelNode> partsOf(SpelNode node) {
        return node instanceof OpPlus && node.getChildCount() == 2
                ? Stream.concat(partsOf(node.getChild(0)), partsOf(node.getChild(1))) : Stream.of(node);
    }
}
